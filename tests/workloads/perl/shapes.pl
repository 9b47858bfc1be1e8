# Call trees that are known by construction: perl shapes.pl SHAPE ROUNDS. With HOLD set, it starts
# when its input ends.
use strict;
use utf8;
use List::Util 'first';

sub spin {
    my ($count, $sum) = (@_, 1); # spin
    for my $i (1 .. $count) {
        $sum = ($sum * 31 + $i) & 0xffff; # spin's body
    }
    return $sum;
}

package Shop::Till {
    sub half {
        my ($class, $unit) = @_; # half
        return main::spin(5 * $unit); # half's call
    }

    sub größe { eval { main::spin(3 * shift) } }
}

sub 五分之一 { eval "spin(2 * $_[0])" }

my $round = 0;

sub shares {
    my $unit = 10000 + ++$round * 7919 % 10000; # shares
    Shop::Till->half($unit); # the first call
    Shop::Till::größe($unit);
    五分之一($unit);
}

sub by_spinning { spin(20000) }

sub sorter { my @sorted = sort by_spinning 1, 2 }

sub callbacks {
    first { sorter() } 1;
}

sub descend { $_[0] ? descend($_[0] - 1) : spin(50000) }

sub deep { descend(300) }

sub too_deep { descend(3000) }

sub worker { spin(5_000_000) }

sub threaded {
    require threads;
    threads->create(\&worker)->join;
}

sub repeat {
    my ($shape, $rounds) = @_; # repeat
    main->can($shape)->() for 1 .. $rounds; # repeat's call
}

$| = 1;
if ($ENV{HOLD}) {
    print "held\n";
    () = <STDIN>;
}
print "ready\n";
repeat(@ARGV); # the file's call
