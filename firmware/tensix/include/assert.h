// C's `assert` fails as `ASSERT` does. Like C's header, this one may be included again.
#undef assert
#ifdef NDEBUG
#define assert(...) void(0)
#else
#define assert(...) ((__VA_ARGS__) ? void(0) : ::waferlab::fault(::waferlab::Fault::Assertion))
#endif
