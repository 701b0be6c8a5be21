"""The RISC-V instruction table, assembler and disassembler. All three take extensions."""
