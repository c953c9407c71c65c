package main

// firmware greets, then prints a factorial at each of five timer interrupts.
// The comments are its source, which an end-to-end test assembles with clang.
var firmware = []uint32{
	0x10000437, // lui s0, 0x10000 # the UART
	0x100014b7, // lui s1, 0x10001 # the timer
	0x00100913, // li s2, 1
	0x00100993, // li s3, 1
	0x05c000ef, // jal print
	// .ascii "Hello from RV32IM\n\0\0"
	0x6c6c6548, 0x7266206f, 0x52206d6f, 0x49323356, 0x00000a4d,
	0x06400293, // loop: li t0, 100
	0x0054a223, // sw t0, 4(s1) # an alarm in 100 ms
	0x10500073, // wfi
	0x032989b3, // mul s3, s3, s2
	0x00090513, // mv a0, s2
	0x050000ef, // jal number
	0x02c000ef, // jal print
	// .ascii "! = \0\0\0\0"
	0x203d2021, 0x00000000,
	0x00098513, // mv a0, s3
	0x03c000ef, // jal number
	0x00a00293, // li t0, 10
	0x00540023, // sb t0, 0(s0)
	0x00190913, // addi s2, s2, 1
	0x00600293, // li t0, 6
	0xfc5912e3, // bne s2, t0, loop
	0x00100073, // ebreak # halt
	0x0000c283, // print: lbu t0, 0(ra) # print the text after the call
	0x00108093, // addi ra, ra, 1
	0x00028663, // beqz t0, done
	0x00540023, // sb t0, 0(s0)
	0xff1ff06f, // j print
	0x00308093, // done: addi ra, ra, 3
	0xffc0f093, // andi ra, ra, -4
	0x00008067, // ret
	0x00a00313, // number: li t1, 10 # print a0 in decimal
	0x00100393, // li t2, 1
	0x027552b3, // widen: divu t0, a0, t2
	0x0062e663, // bltu t0, t1, digit
	0x026383b3, // mul t2, t2, t1
	0xff5ff06f, // j widen
	0x027552b3, // digit: divu t0, a0, t2
	0x02757533, // remu a0, a0, t2
	0x03028293, // addi t0, t0, 48
	0x00540023, // sb t0, 0(s0)
	0x0263d3b3, // divu t2, t2, t1
	0xfe0396e3, // bnez t2, digit
	0x00008067, // ret
}
