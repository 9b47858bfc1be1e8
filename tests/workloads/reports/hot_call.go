// Nearly all of the time is in one call, to a function too large to inline without a profile.
package main

import "fmt"

func scramble(x uint64) uint64 {
	for i := uint64(0); i < 20; i++ {
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>27) * 0x94d049bb133111eb
		x = (x ^ x>>31) + i
		x = (x ^ x>>29) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>26) * 0x94d049bb133111eb
		x = (x ^ x>>32) + i
		x = (x ^ x>>28) * 0xbf58476d1ce4e5b9
		x = (x ^ x>>25) * 0x94d049bb133111eb
		x = (x ^ x>>33) + i
	}
	return x
}

func main() {
	x := uint64(1)
	for i := 0; i < 1_000_000; i++ {
		x = scramble(x)
	}
	fmt.Println(x)
}
