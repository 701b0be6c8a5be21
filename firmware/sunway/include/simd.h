/* Sunway's vector types and their functions, for both cores. See docs/sunway/athread.md. */
#pragma once
#include <stdio.h>
#include <sw_core.h>

typedef double doublev4 __attribute__((ext_vector_type(4)));
typedef float floatv4 __attribute__((ext_vector_type(4)));
typedef int intv8 __attribute__((ext_vector_type(8)));
typedef unsigned uintv8 __attribute__((ext_vector_type(8)));
typedef long int256 __attribute__((ext_vector_type(4)));
typedef unsigned long uint256 __attribute__((ext_vector_type(4)));

/* The type of a vector's elements, and the vector's own without `const` or `volatile`. */
#define __sw_element(v) __sw_vector((v)[0])
#ifdef __cplusplus
#define __sw_vector(v) __remove_cv(__typeof__(v))
#else
#define __sw_vector(v) __typeof_unqual__(v)
#endif

/* Loads and stores */

#ifdef __sw_slave__
#ifdef __OPTIMIZE__
#define __sw_aligned(v, address) ((__sw_vector(v) *)(address))
#else
/* -O0 drops the hint below, so a misaligned address goes to a load that will fault. */
#define __sw_attempt(load, address)                                                                \
  __asm__ __volatile__(load " v1, 0(%0)" ::"r"(address) : "v1")
__SW_INLINE void *__sw_checked(long __address, long __size) {
  if (__size == 16 && __address & 15) __sw_attempt("vlds", __address);
  if (__size == 32 && __address & 31) __sw_attempt("vldd", __address);
  return (void *)__address;
}
#define __sw_aligned(v, address) ((__sw_vector(v) *)__sw_checked((long)(address), sizeof(v)))
#endif
/* The compiler turns an access with this hint into vldd, vstd, vlds or vsts. */
#define simd_load(v, address) ((v) = __builtin_nontemporal_load(__sw_aligned(v, address)))
#define simd_store(v, address) __builtin_nontemporal_store(v, __sw_aligned(v, address))
#else
#define simd_load simd_loadu
#define simd_store simd_storeu
#endif

#define __sw_unaligned(v, address)                                                                 \
  (*({                                                                                             \
    typedef __sw_vector(v) __loose __attribute__((aligned(sizeof((v)[0]))));                       \
    (__loose *)(address);                                                                          \
  }))
#define simd_loadu(v, address) ((v) = __sw_unaligned(v, address))
#define simd_storeu(v, address) ((void)(__sw_unaligned(v, address) = (v)))
#define simd_loade(v, address) ((v) = *(__sw_element(v) *)(address))

/* Elements */

#define __SW_SET4(name, element)                                                                   \
  __SW_INLINE name simd_set_##name(element __a, element __b, element __c, element __d) {           \
    name __v = {__a, __b, __c, __d};                                                               \
    return __v;                                                                                    \
  }
#define __SW_SET8(name, element)                                                                   \
  __SW_INLINE name simd_set_##name(element __a, element __b, element __c, element __d,             \
                                   element __e, element __f, element __g, element __h) {           \
    name __v = {__a, __b, __c, __d, __e, __f, __g, __h};                                           \
    return __v;                                                                                    \
  }
__SW_SET4(doublev4, double)
__SW_SET4(floatv4, float)
__SW_SET4(int256, long)
__SW_SET4(uint256, unsigned long)
__SW_SET8(intv8, int)
__SW_SET8(uintv8, unsigned)

#define simd_vextf(v, lane) ((v)[lane])
#define simd_vextf0(v) ((v)[0])
#define simd_vextf1(v) ((v)[1])
#define simd_vextf2(v) ((v)[2])
#define simd_vextf3(v) ((v)[3])
#define simd_vextw(v, lane) (((intv8)(v))[lane])
#define simd_vinsf(x, v, lane)                                                                     \
  ({                                                                                               \
    __sw_vector(v) __changed = (v);                                                                \
    __changed[lane] = (x);                                                                         \
    __changed;                                                                                     \
  })
#define simd_vinsf0(x, v) simd_vinsf(x, v, 0)
#define simd_vinsf1(x, v) simd_vinsf(x, v, 1)
#define simd_vinsf2(x, v) simd_vinsf(x, v, 2)
#define simd_vinsf3(x, v) simd_vinsf(x, v, 3)
#define simd_vinsw simd_vinsf
#define simd_vcpyf(x) ((doublev4)(double)(x))
#define simd_vcpyw(x) ((intv8)(int)(x))

/* Each two bits of `order` pick an element: the first two from `low`, the last two from `high`. */
#define __SW_SHUFFLE(type)                                                                         \
  __SW_INLINE __attribute__((overloadable)) type __sw_shuffle(type __high, type __low, int __n) {  \
    type __v = {__low[__n & 3], __low[__n >> 2 & 3], __high[__n >> 4 & 3], __high[__n >> 6 & 3]};  \
    return __v;                                                                                    \
  }
__SW_SHUFFLE(doublev4)
__SW_SHUFFLE(floatv4)
__SW_SHUFFLE(int256)
__SW_SHUFFLE(uint256)
__SW_INLINE __attribute__((overloadable)) intv8 __sw_shuffle(intv8 __high, intv8 __low, int __n) {
  return (intv8)__sw_shuffle((int256)__high, (int256)__low, __n);
}
#define simd_vshff(high, low, order) __sw_shuffle(high, low, order)

/* Floating-point arithmetic. A name ends in d for doublev4, and in s for floatv4. */

#define __SW_UNARY(name, type, result)                                                             \
  __SW_INLINE type simd_##name(type __a) { return result; }
#define __SW_BINARY(name, type, result)                                                            \
  __SW_INLINE type simd_##name(type __a, type __b) { return result; }
#define __SW_TERNARY(name, type, result)                                                           \
  __SW_INLINE type simd_##name(type __a, type __b, type __c) { return result; }
#define __SW_ARITHMETIC(letter, type)                                                              \
  __SW_BINARY(vadd##letter, type, __a + __b)                                                       \
  __SW_BINARY(vsub##letter, type, __a - __b)                                                       \
  __SW_BINARY(vmul##letter, type, __a * __b)                                                       \
  __SW_BINARY(vdiv##letter, type, __a / __b)                                                       \
  __SW_UNARY(vsqrt##letter, type, __builtin_elementwise_sqrt(__a))                                 \
  __SW_TERNARY(vma##letter, type, __builtin_elementwise_fma(__a, __b, __c))                        \
  __SW_TERNARY(vms##letter, type, __builtin_elementwise_fma(__a, __b, -__c))                       \
  __SW_TERNARY(vnma##letter, type, __builtin_elementwise_fma(-__a, __b, __c))                      \
  __SW_TERNARY(vnms##letter, type, __builtin_elementwise_fma(-__a, __b, -__c))
__SW_ARITHMETIC(d, doublev4)
__SW_ARITHMETIC(s, floatv4)

__SW_INLINE doublev4 simd_vfcvtsd(floatv4 __a) { return __builtin_convertvector(__a, doublev4); }
__SW_INLINE floatv4 simd_vfcvtds(doublev4 __a) { return __builtin_convertvector(__a, floatv4); }

/* The compiler calls these where a program uses one type for the other. */
__SW_INLINE __attribute__((overloadable)) doublev4 __sw_other_precision(floatv4 __a) {
  return simd_vfcvtsd(__a);
}
__SW_INLINE __attribute__((overloadable)) floatv4 __sw_other_precision(doublev4 __a) {
  return simd_vfcvtds(__a);
}

/* These take either type. A comparison gives 2.0 for true. */
#define __SW_EITHER(name, parameters, result)                                                      \
  __SW_INLINE __attribute__((overloadable)) doublev4 simd_##name parameters(doublev4) {            \
    typedef doublev4 __type;                                                                       \
    return result;                                                                                 \
  }                                                                                                \
  __SW_INLINE __attribute__((overloadable)) floatv4 simd_##name parameters(floatv4) {              \
    typedef floatv4 __type;                                                                        \
    return result;                                                                                 \
  }
#define __SW_TWO(type) (type __a, type __b)
#define __SW_THREE(type) (type __a, type __b, type __c)
__SW_EITHER(vcpys, __SW_TWO, __builtin_elementwise_copysign(__b, __a))
__SW_EITHER(vcpysn, __SW_TWO, __builtin_elementwise_copysign(__b, -__a))
__SW_EITHER(vfcmpeq, __SW_TWO, __a == __b ? (__type)2 : (__type)0)
__SW_EITHER(vfcmplt, __SW_TWO, __a < __b ? (__type)2 : (__type)0)
__SW_EITHER(vfcmple, __SW_TWO, __a <= __b ? (__type)2 : (__type)0)
__SW_EITHER(vfcmpun, __SW_TWO, (__a != __a | __b != __b) ? (__type)2 : (__type)0)
__SW_EITHER(vseleq, __SW_THREE, __a == 0 ? __b : __c)
__SW_EITHER(vselne, __SW_THREE, __a != 0 ? __b : __c)
__SW_EITHER(vsellt, __SW_THREE, __a < 0 ? __b : __c)
__SW_EITHER(vselle, __SW_THREE, __a <= 0 ? __b : __c)
__SW_EITHER(vselgt, __SW_THREE, __a > 0 ? __b : __c)
__SW_EITHER(vselge, __SW_THREE, __a >= 0 ? __b : __c)

/* Integer arithmetic. A name ends in w for intv8, and in l for int256. */

__SW_BINARY(vaddw, intv8, __a + __b)
__SW_BINARY(vsubw, intv8, __a - __b)
__SW_BINARY(vandw, intv8, __a & __b)
__SW_BINARY(vbicw, intv8, __a & ~__b)
__SW_BINARY(vbisw, intv8, __a | __b)
__SW_BINARY(vornotw, intv8, __a | ~__b)
__SW_BINARY(vxorw, intv8, __a ^ __b)
__SW_BINARY(veqvw, intv8, ~(__a ^ __b))
__SW_BINARY(vsllw, intv8, __a << (__b & 31))
__SW_BINARY(vsraw, intv8, __a >> (__b & 31))
__SW_BINARY(vsrlw, intv8, (intv8)((uintv8)__a >> (uintv8)(__b & 31)))
__SW_BINARY(vrolw, intv8, simd_vsllw(__a, __b) | simd_vsrlw(__a, -__b))
__SW_BINARY(vaddl, int256, __a + __b)
__SW_BINARY(vsubl, int256, __a - __b)

/* These shift all 256 bits as one number. */
__extension__ typedef unsigned _BitInt(256) __sw_whole;
#define __sw_shifted(v, shift, bits)                                                               \
  __builtin_bit_cast(__sw_vector(v), __builtin_bit_cast(__sw_whole, v) shift((bits) & 255))
#define simd_sllow(v, bits) __sw_shifted(v, <<, bits)
#define simd_srlow(v, bits) __sw_shifted(v, >>, bits)

/* Register communication. A value of any type that fits in a register can be sent. */

#define __sw_put(name, v, target)                                                                  \
  ({ __asm__ __volatile__(name " %0, %1" ::"r"(v), "r"(target)); })
#define __sw_get(instruction, v, ...)                                                              \
  ({                                                                                               \
    __sw_vector(v) __got;                                                                          \
    __asm__ __volatile__(instruction : "=r"(__got) : __VA_ARGS__);                                 \
    (v) = __got;                                                                                   \
  })
#define simd_putr(v, column) __sw_put("putr", v, column)
#define simd_putc(v, row) __sw_put("putc", v, row)
#define simd_getr(v) __sw_get("getr %0", v, )
#define simd_getc(v) __sw_get("getc %0", v, )
#define simd_loadr(v, address) __sw_get("vldr %0, 0(%1)", v, "r"(address))
#define simd_loadc(v, address) __sw_get("vldc %0, 0(%1)", v, "r"(address))
#define simd_loader(v, address) __sw_get("ldder %0, 0(%1)", v, "r"(address))
#define simd_loadec(v, address) __sw_get("lddec %0, 0(%1)", v, "r"(address))

/* Printing, with the last element first */

#define __SW_PRINT4(type, f)                                                                       \
  __SW_INLINE void simd_print_##type(type __v) {                                                   \
    printf("[ " f ", " f ", " f ", " f " ]\n", __v[3], __v[2], __v[1], __v[0]);                    \
  }
#define __SW_PRINT8(type, f)                                                                       \
  __SW_INLINE void simd_print_##type(type __v) {                                                   \
    printf("[ " f ", " f ", " f ", " f ", " f ", " f ", " f ", " f " ]\n", __v[7], __v[6], __v[5], \
           __v[4], __v[3], __v[2], __v[1], __v[0]);                                                \
  }
__SW_PRINT4(doublev4, "%g")
__SW_PRINT4(floatv4, "%g")
__SW_PRINT4(int256, "%#lx")
__SW_PRINT4(uint256, "%#lx")
__SW_PRINT8(intv8, "%d")
__SW_PRINT8(uintv8, "%u")
