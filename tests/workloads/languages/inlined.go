// Spends a quarter of a second of CPU time in twice-inlined code, and as much in assembly.
package main

import (
	"bytes"
	"syscall"
)

var sink int

func inner(sum, i int) int {
	return sum*sum/(i|1) + i // the hot line
}

func outer(sum, i int) int {
	return inner(sum, i) + 1
}

//go:noinline
func work() {
	sum := sink
	for i := 0; i < 1000000; i++ {
		sum = outer(sum, i)
	}
	sink = sum
}

func usedMilliseconds() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1000000
}

func main() {
	for usedMilliseconds() < 250 {
		work()
	}
	zeros := make([]byte, 1<<23)
	for usedMilliseconds() < 500 {
		sink += bytes.IndexByte(zeros, 1)
	}
}
