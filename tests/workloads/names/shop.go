// Burns CPU in a method, by way of an inlined function.
package main

type Basket struct{ sum uint64 }

func weigh(sum, i uint64) uint64 { return sum*31 + i*i }

//go:noinline
func (basket *Basket) Total(rounds uint64) {
	for i := uint64(0); i < rounds; i++ {
		basket.sum = weigh(basket.sum, i)
	}
}

func main() { new(Basket).Total(200_000_000) }
