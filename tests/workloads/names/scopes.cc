// Burns CPU in a template's method, by way of an inlined method, a lambda and a local namespace.
#include <cstdlib>
#include <ctime>
#include <map>
#include <string>

static volatile unsigned long sink;

namespace shop
{
namespace
{
inline __attribute__((always_inline)) void weigh(unsigned long rounds)
{
	for (unsigned long i = 0; i < rounds; i++)
		sink = sink + i;
}
} // namespace

template <typename Item> struct Basket {
	std::map<std::string, Item> items;

	__attribute__((always_inline)) void count(unsigned long rounds) const
	{
		weigh(rounds);
	}

	__attribute__((noinline)) void total(const std::string &key, unsigned long rounds)
	{
		items[key]++;
		count(rounds);
		sink = 0;
	}
};
} // namespace shop

int main(int argc, char **argv)
{
	long milliseconds = argc > 1 ? strtol(argv[1], nullptr, 10) : 100;
	shop::Basket<int> basket;
	auto step = [&](unsigned long rounds) __attribute__((always_inline))
	{
		basket.total("apples", rounds);
	};

	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		step(500000 + argc);
	return 0;
}
