// What Yosys has no model of: the ECP5's block RAM and multiplier, in the modes that it uses.
// tests/support/netlist.py puts their one-bit pins together as vectors.

module block_ram #(
    parameter WIDTH_A = 18, WIDTH_B = 18, WRITEMODE_A = "NORMAL", WRITEMODE_B = "NORMAL",
    parameter [20479:0] INIT = 0
) (
    input clk, CEA, CEB, WEA, WEB, RSTA, RSTB,
    input [13:0] ADA, ADB,
    input [17:0] DIA, DIB,
    output reg [17:0] DOA, DOB
);
    reg [8:0] cells [0:2047];  // widths below 9 leave out the top bit of each
    integer at;
    initial for (at = 0; at < 2048; at = at + 1) cells[at] = INIT[20 * (at / 2) + 9 * (at % 2) +: 9];

    function [17:0] read(input integer width, input [13:0] address);
        if (width >= 18) read = {cells[{address[13:4], 1'b1}], cells[{address[13:4], 1'b0}]};
        else if (width == 9) read = cells[address[13:3]];
        else read = cells[address[13:3]] >> (address[2:0] & -width) & (1 << width) - 1;
    endfunction

    // From 18 bits up, the low bits of the address enable the bytes.
    task write(input integer width, input [13:0] address, input [17:0] data);
        if (width >= 18) begin
            if (address[0]) cells[{address[13:4], 1'b0}] = data[8:0];
            if (address[1]) cells[{address[13:4], 1'b1}] = data[17:9];
        end else if (width == 9) cells[address[13:3]] = data[8:0];
        else for (at = 0; at < width; at = at + 1)
            cells[address[13:3]][(address[2:0] & -width) + at] = data[at];
    endtask

    // In normal mode a write leaves the output undefined, so it is spoilt here.
    function [17:0] shown(input [127:0] mode, input writes, input [17:0] old, input [17:0] now);
        shown = !writes || mode == "READBEFOREWRITE" ? old : mode == "WRITETHROUGH" ? now : ~old;
    endfunction

    reg [17:0] old_a, old_b;
    always @(posedge clk) begin
        old_a = read(WIDTH_A, ADA);
        old_b = read(WIDTH_B, ADB);
        if (CEB && WIDTH_B == 36) begin
            DOA <= RSTB ? 0 : read(18, {ADB[13:5], 5'h00});
            DOB <= RSTB ? 0 : read(18, {ADB[13:5], 5'h10});
        end
        if (CEA && WEA && WIDTH_A == 36) begin
            write(18, {ADA[13:5], 3'b000, ADA[1:0]}, DIA);
            write(18, {ADA[13:5], 3'b100, ADA[3:2]}, DIB);
        end else if (CEA && WEA) write(WIDTH_A, ADA, DIA);
        if (CEB && WEB) write(WIDTH_B, ADB, DIB);
        if (CEA && WIDTH_B != 36) DOA <= RSTA ? 0 : shown(WRITEMODE_A, WEA, old_a, read(WIDTH_A, ADA));
        if (CEB && WIDTH_B != 36) DOB <= RSTB ? 0 : shown(WRITEMODE_B, WEB, old_b, read(WIDTH_B, ADB));
    end
endmodule

module multiplier (input SIGNEDA, SIGNEDB, input [17:0] A, B, output [35:0] P);
    assign P = $signed({SIGNEDA & A[17], A}) * $signed({SIGNEDB & B[17], B});
endmodule
