// Works in a deferred function, after a fault in the first instruction of a function without a frame.
package main

var sink int

//go:noinline
func spin() {
	for i := 0; i < 50000000; i++ {
		sink += i
	}
}

//go:noinline
func load(p *int) int { return *p }

//go:noinline
func fault() {
	defer func() {
		recover()
		spin()
	}()
	sink = load(nil)
}

func main() { fault() }
