package main

// void c_outer(int calls_back);
import "C"

func init() {
	shapes["intoC"] = intoC
	shapes["throughC"] = throughC
}

func intoC() {
	C.c_outer(0)
}

func throughC() {
	C.c_outer(1)
}

//export calledBack
func calledBack() {
	calls()
}
