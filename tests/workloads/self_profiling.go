// Writes Go's own CPU, heap and mutex profiles into the folder named by its argument.
package main

import (
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte
var sink uint64

//go:noinline
func burn() {
	for i := uint64(0); i < 200_000_000; i++ {
		sink = sink*31 + i
	}
}

//go:noinline
func hoard() {
	for i := 0; i < 64; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

func contend() {
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			lock.Lock()
			time.Sleep(10 * time.Millisecond)
			lock.Unlock()
		}()
	}
	group.Wait()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(filepath.Join(os.Args[1], name+".pb.gz"))
	check(err)
	return file
}

func main() {
	runtime.SetMutexProfileFraction(1)
	check(pprof.StartCPUProfile(create("cpu")))
	burn()
	pprof.StopCPUProfile()
	hoard()
	contend()
	runtime.GC()
	for _, name := range []string{"heap", "allocs", "mutex"} {
		check(pprof.Lookup(name).WriteTo(create(name), 0))
	}
}
