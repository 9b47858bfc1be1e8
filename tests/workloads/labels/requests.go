// Two kinds of request run at once, each with its own function and a trace id that says which.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
)

var sink uint64

//go:noinline
func spin() {
	x := sink
	for i := 0; i < 800000; i++ {
		x = x*6364136223846793005 + x>>7
	}
	sink = x
}

//go:noinline
func checkout() { spin() }

//go:noinline
func search() { spin() }

//go:noinline
func crowded() { spin() }

func serve(kind string, number int, work func(), done *sync.WaitGroup) {
	defer done.Done()
	for i := 0; i < 100; i++ {
		id := fmt.Sprintf("%02x%030x", number, i)
		labels := pprof.Labels("trace_id", id, "span id", "255", "http.route", "/"+kind)
		pprof.Do(context.Background(), labels, func(context.Context) { work() })
	}
}

func main() {
	var done sync.WaitGroup
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
	for number := 0; number < 4; number += 2 {
		done.Add(2)
		go serve("checkout", number, checkout, &done)
		go serve("search", number+1, search, &done)
	}
	done.Wait()

	many := []string{"long", strings.Repeat("v", 500)}
	for i := 0; i < 11; i++ {
		many = append(many, fmt.Sprint("key", i), "value")
	}
	// Before Go 1.24 each set is a map with a layout of its own, and one in seven overflows a bucket.
	for i := 0; i < 50; i++ {
		pprof.Do(context.Background(), pprof.Labels(many...), func(context.Context) { crowded() })
	}
}
