// Go code that leaves Go: for assembly routines, for C, from C back into Go (also on a thread that
// C has started), and for its signal handler. Its argument names the part to run, for a fifth of a
// second of CPU time.
package main

/*
void call_back(void);
void call_back_in_thread(void);
void spin_in_c(void);
*/
import "C"

import (
	"crypto/md5"
	"crypto/sha512"
	"os"
	"syscall"
	"time"
)

var data = make([]byte, 1<<16)

// These routines use the frame pointer as a scratch register.
//
//go:noinline
func inAssembly() { data[0] = md5.Sum(data)[0] ^ sha512.Sum512(data)[0] }

//go:noinline
func inC() { C.spin_in_c() }

//go:noinline
func inCallback() { C.call_back() }

//go:noinline
func inThread() { C.call_back_in_thread() }

//go:noinline
func inSignal() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//go:noinline
func spin() {
	for i := 0; i < 2000000; i++ {
		data[i&255]++
	}
}

//export calledBack
func calledBack() { spin() }

func main() {
	parts := map[string]func(){
		"assembly": inAssembly, "c": inC, "callback": inCallback, "thread": inThread, "signal": inSignal,
	}
	var usage syscall.Rusage
	for usage.Utime.Nano()+usage.Stime.Nano() < int64(time.Second/5) {
		parts[os.Args[1]]()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
