// boost KIND ROUNDS SWITCHES is contexts.c with Boost.Context ("context") or Boost.Fiber ("fiber").
#include <boost/context/fiber.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>
#include <string>

#define KEEP extern "C" __attribute__((noipa))

using Context = boost::context::fiber;

static volatile long sink;
static long rounds, turns;

KEEP void spin(long count)
{
	for (long i = 0; i < count; i++)
		sink = sink + i;
}

static void pause_fiber(Context *scheduler)
{
	if (scheduler)
		*scheduler = std::move(*scheduler).resume();
	else
		boost::this_fiber::yield();
}

KEEP void first_fiber(Context *scheduler)
{
	for (long i = 0; i < turns; i++, pause_fiber(scheduler))
		spin(3 * rounds);
	sink = 0;
}

KEEP void second_fiber(Context *scheduler)
{
	for (long i = 0; i < turns; i++, pause_fiber(scheduler))
		spin(rounds);
	sink = 0;
}

static Context context_for(void (*body)(Context *))
{
	return Context([body](Context &&scheduler) {
		body(&scheduler);
		return std::move(scheduler);
	});
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	rounds = std::stol(argv[2]);
	turns = std::stol(argv[3]) / 2;
	if (std::string(argv[1]) == "fiber") {
		boost::fibers::fiber first(first_fiber, nullptr), second(second_fiber, nullptr);

		first.join();
		second.join();
		return 0;
	}
	for (Context first = context_for(first_fiber), second = context_for(second_fiber); first;) {
		first = std::move(first).resume();
		second = std::move(second).resume();
	}
}
