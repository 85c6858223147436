// Go's own assembly routines, maps, sorting, formatting and the clock. It is driven like the C
// programs beside it.
package main

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash/crc32"
	"math/big"
	"os"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"syscall"
	"time"
	_ "unsafe"
)

//go:linkname pin runtime.procPin
func pin() int

//go:linkname unpin runtime.procUnpin
func unpin()

var sink int
var data = make([]byte, 512)

func init() { runtime.LockOSThread() }

func work() {
	data[0] = md5.Sum(data)[0] ^ sha1.Sum(data)[0] ^ sha256.Sum256(data)[0] ^ sha512.Sum512(data)[0]
	block, _ := aes.NewCipher(data[:32])
	sealer, _ := cipher.NewGCM(block)
	sealed := sealer.Seal(nil, data[:12], data, nil)
	number := new(big.Int).SetBytes(sealed[:200])
	number.Div(new(big.Int).Mul(number, number), new(big.Int).SetBytes(sealed[200:300]))
	counts := map[string]int{}
	var words []string
	for i := 0; i < 12; i++ {
		words = append(words, fmt.Sprintf("%x %g", sealed[i], float64(i)/7))
		counts[words[i]]++
	}
	sort.Strings(words)
	sink += len(counts) + number.BitLen() + int(crc32.ChecksumIEEE(sealed)) + time.Now().Second()
}

//go:noinline
func traced() {
	work()
	sink++
}

// Its frame does not fit in the stack that it is called on.
//
//go:noinline
func large(index int) byte {
	var room [1 << 15]byte
	room[index] = 1
	return room[len(data)]
}

//go:noinline
func grows() { sink += int(large(len(os.Args))) }

func main() {
	seconds := 0
	if len(os.Args) > 1 {
		seconds, _ = strconv.Atoi(os.Args[1])
	} else {
		debug.SetGCPercent(-1)
	}
	work()
	// While it is stepped, the other threads are stopped, so it must not yield to them.
	pin()
	traced()
	grows()
	unpin()
	for usage := (syscall.Rusage{}); int(usage.Utime.Sec) < seconds; {
		for i := 0; i < 50; i++ {
			traced()
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}
