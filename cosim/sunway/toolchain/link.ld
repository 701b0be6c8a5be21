/* The three memories of docs/sunway/memory.md. linking.py fills in the numbers. */
ENTRY(_start)
PHDRS {
  ldm PT_LOAD FLAGS(6);
  code PT_LOAD FLAGS(5);
  main PT_LOAD FLAGS(6);
  tls PT_TLS;
  note PT_NOTE;
}
SECTIONS {
  .ldm $LDM_BASE : {
    *(SORT_BY_ALIGNMENT(.ldm*))
    . = ALIGN($WORD_BYTES);
    __sw_ldm_end = .;
  } :ldm

  .text $CODE_BASE : { *(.text .text.*) } :code
  /* Each object of the C library is a support.o. */
  .literals : { *(.literals*) *support.o(.rodata.cst* .srodata.cst*) } :code

  . = $MAIN_BASE;
  .rodata : { *(.rodata .rodata.* .srodata .srodata.* .gcc_except_table*) } :main
  .note.waferlab : { KEEP(*(.note.waferlab)) } :main :note
  .eh_frame_hdr : { __eh_frame_hdr_start = .; *(.eh_frame_hdr) __eh_frame_hdr_end = .; } :main
  .eh_frame : { __eh_frame_start = .; KEEP(*(.eh_frame)) __eh_frame_end = .; } :main
  .init_array : ALIGN(8) {
    __init_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array))
    __init_array_end = .;
    __fini_array_start = .;
    KEEP(*(SORT_BY_INIT_PRIORITY(.fini_array.*))) KEEP(*(.fini_array))
    __fini_array_end = .;
  } :main
  .got : { *(.got .got.plt) } :main
  .tdata : { *(.tdata .tdata.*) } :main :tls
  .tbss : { *(.tbss .tbss.*) } :main :tls
  .data : { *(.data .data.* .sdata .sdata.*) } :main
  .bss : { *support.o(.bss .bss.*) *(.sbss .sbss.* .bss .bss.[!.]* .bss..L* COMMON) *(.bss..*) } :main
  _end = ALIGN($WORD_BYTES);
}
