<?php
// Call trees that are known by construction: php shapes.php SHAPE ROUNDS [SECONDS]. It does the
// rounds again until it has used that much CPU time. With HOLD set, it starts when its input ends.
// Under php-fpm, a request's parameters SHAPE and ROUNDS choose.

namespace Shop;

function spin(int $count): int // spin
{
    $sum = 1;
    for ($i = 0; $i < $count; $i++) { // spin's loop
        $sum = ($sum * 31 + $i) & 0xffff; // spin's body
    }
    return $sum;
}

class Till
{
    public function half(int $unit): int // half
    {
        return 1 + spin(5 * $unit); // half's call
    }

    public static function third(int $unit): int
    {
        return 1 + spin(3 * $unit);
    }
}

function 五分之一(int $unit): int
{
    return 1 + spin(2 * $unit);
}

function split(): void // split
{
    static $round = 0;
    $unit = 5000 + ++$round * 7919 % 10000; // so that no rhythm can match the sampler's
    (new Till())->half($unit); // split's first call
    Till::third($unit);
    五分之一($unit);
}

function inner(): int
{
    return 1 + spin(50000);
}

function outer(): string
{
    return preg_replace_callback('/a/', 'Shop\inner', 'aa');
}

function callbacks(): void
{
    $pair = [1, 2];
    usort($pair, fn () => strlen(outer()));
}

function numbers(): \Generator
{
    yield spin(100000);
}

function delegate(): \Generator
{
    yield from numbers();
}

function generators(): void
{
    foreach (delegate() as $number) {
    }
}

function fibers(): void
{
    (new \Fiber('Shop\inner'))->start();
}

function patterns(): void
{
    preg_match_all('/(?:\w+ )+\d/', str_repeat('word ', 100) . '!1');
}

function descend(int $depth): int
{
    return 1 + ($depth ? descend($depth - 1) : spin(200000));
}

function deep(): void
{
    descend(300);
}

function too_deep(): void
{
    descend(3000);
}

function repeat(string $shape, int $rounds): void // repeat
{
    for ($i = 0; $i < $rounds; $i++) {
        ("Shop\\$shape")(); // repeat's call
    }
}

if (getenv('HOLD')) {
    echo "held\n";
    stream_get_contents(STDIN);
}
echo "ready\n";
do {
    repeat($argv[1] ?? $_SERVER['SHAPE'], (int) ($argv[2] ?? $_SERVER['ROUNDS'])); // the file's call
} while (isset($argv[3]) && getrusage()['ru_utime.tv_sec'] < $argv[3]);
