// Keeps memory in two functions and drops more in a third. After that it writes its own heap
// profile to the file that it is given, says "done", and waits for the end of its input.
package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte
var sink []byte

func inlined() []byte { return make([]byte, 4096) }

//go:noinline
func most() { kept = append(kept, inlined(), inlined(), inlined()) }

//go:noinline
func some() { kept = append(kept, make([]byte, 4096)) }

//go:noinline
func churn() { sink = make([]byte, 16384) }

func main() {
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
	for i := 0; i < 4096; i++ {
		most()
		some()
		churn()
	}
	runtime.GC()
	file, _ := os.Create(os.Args[1])
	pprof.WriteHeapProfile(file)
	file.Close()
	fmt.Println("done")
	io.ReadAll(os.Stdin)
}
