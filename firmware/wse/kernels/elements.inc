# For a kernel whose floats have ELEMENT bytes.
        .macro  tensor half, single, operands:vararg
        .if     ELEMENT == 2
        \half   \operands
        .else
        \single \operands
        .endif
        .endm
