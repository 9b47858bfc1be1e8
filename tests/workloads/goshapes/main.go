// goshapes NAME SECONDS spends that much CPU time under main.run > main.NAME.
// `goshapes frames` prints what the runtime itself says of some of its PCs.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int
var kept [64][]*int

//go:noinline
func leaf(value int) int {
	for i := 0; i < 8; i++ {
		value = value*value + i
	}
	return value
}

func inner(value int) int {
	return leaf(value) + 1 // inner's call
}

//go:noinline
func outer(value int) int {
	return inner(value) + 2 // outer's call
}

func calls() {
	for i := 0; i < 100000; i++ {
		sink = outer(sink)
	}
}

func clock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// Large allocations are made on the system stack, and keep the collector and the scheduler busy.
func allocate() {
	for i := range kept {
		kept[i] = make([]*int, 20000)
	}
}

//go:noinline
func descend(levels int) int {
	if levels == 0 {
		return 0
	}
	return descend(levels-1) + 1
}

func growStacks() {
	done := make(chan int)
	go func() { done <- descend(500) }()
	sink += <-done
}

var caught = make(chan os.Signal, 1)

func signals() {
	signal.Notify(caught, syscall.SIGUSR1)
	for i := 0; i < 1000; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1)
	}
}

func spawn() {
	syscall.ForkExec("/no/such/program", nil, nil)
}

var shapes = map[string]func(){
	"calls": calls, "clock": clock, "allocate": allocate, "growStacks": growStacks, "signals": signals,
	"spawn": spawn,
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

//go:noinline
func run(shape func(), seconds float64) {
	for cpuSeconds() < seconds {
		shape()
	}
}

// Each line has a distance from main.leaf, and the innermost frame there.
func printFrames() {
	base := reflect.ValueOf(leaf).Pointer()
	for pc := reflect.ValueOf(runtime.GC).Pointer(); pc < base+1024; pc += 61 {
		function := runtime.FuncForPC(pc)
		if function == nil {
			continue
		}
		if file, line := function.FileLine(pc); line > 0 {
			fmt.Printf("%d\t%s\t%s\t%d\n", int(pc-base), function.Name(), file, line)
		}
	}
}

func main() {
	if os.Args[1] == "frames" {
		printFrames()
		return
	}
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	run(shapes[os.Args[1]], seconds)
}
