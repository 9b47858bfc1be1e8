package main

// int unused(void) { return 0; }
import "C"
