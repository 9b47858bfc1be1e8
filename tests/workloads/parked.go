// Goroutines that wait in known numbers. The argument multiplies them, or is "busy" for three that
// share one thread.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync"
	"syscall"
	"time"
)

var (
	lock    sync.Mutex
	nothing = make(chan int)
)

//go:noinline
func onMutex() { lock.Lock() }

//go:noinline
func onChannel() { <-nothing }

//go:noinline
func asleep() { time.Sleep(time.Hour) }

// One goroutine goes back and forth between these two, at different depths.
//
//go:noinline
func nap() { time.Sleep(time.Millisecond) }

//go:noinline
func doze(depth int) {
	if depth == 0 {
		time.Sleep(time.Millisecond)
	} else {
		doze(depth - 1)
	}
}

//go:noinline
func restless() {
	for {
		nap()
		doze(100)
	}
}

//go:noinline
func spin() {
	for {
	}
}

func start(count int, kind string, wait func()) {
	var started sync.WaitGroup
	started.Add(count)
	defer started.Wait()
	pprof.Do(context.Background(), pprof.Labels("kind", kind), func(context.Context) {
		for i := 0; i < count; i++ {
			go func() {
				started.Done()
				wait()
			}()
		}
	})
}

func main() {
	scale, _ := strconv.Atoi(os.Args[1])
	lock.Lock()
	start(5*scale, "mutex", onMutex)
	start(3*scale, "channel", onChannel)
	start(1*scale, "sleep", asleep)
	start(1*scale, "restless", func() {
		if scale == 1 {
			restless()
		}
	})
	if os.Args[1] == "busy" {
		runtime.GOMAXPROCS(1)
		start(3, "busy", spin)
	}
	// These start the runtime's own goroutines and threads.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	runtime.GC()
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
}
