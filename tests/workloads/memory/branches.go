// Keeps a block under each of 2^DEPTH stacks, all of which its heap profile has. It is driven as
// hoard.go is, with DEPTH for its argument.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
)

var kept [][]byte

//go:noinline
func branch(depth int) {
	if depth == 0 {
		kept = append(kept, make([]byte, 64))
		return
	}
	branch(depth - 1)
	branch(depth - 1)
}

func main() {
	depth, _ := strconv.Atoi(os.Args[1])
	if depth == 0 {
		pprof.WriteHeapProfile(io.Discard)
	}
	kept = make([][]byte, 0, 1<<depth)
	runtime.MemProfileRate = 1
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
	branch(depth)
	runtime.GC()
	fmt.Println("done")
	io.ReadAll(os.Stdin)
	runtime.KeepAlive(kept)
}
