# Prints each sub's own microseconds: perl nytprof_times.pl nytprof.out
# An XS sub's time goes to its callers.
use strict;
use Devel::NYTProf::Data;
use Devel::NYTProf::Constants qw(NYTP_SCi_EXCL_RTIME NYTP_SCi_CALLING_SUB);

my $profile = Devel::NYTProf::Data->new({filename => shift, quiet => 1});

sub report { printf "%s %d\n", $_[0], 1e6 * $_[1] }

for my $sub (values %{$profile->subname_subinfo_map}) {
    if (!$sub->is_xsub) {
        report($sub->subname, $sub->excl_time);
        next;
    }
    for my $site (map { values %$_ } values %{$sub->caller_fid_line_places // {}}) {
        my ($caller) = keys %{$site->[NYTP_SCi_CALLING_SUB]};
        report($caller, $site->[NYTP_SCi_EXCL_RTIME]);
    }
}
