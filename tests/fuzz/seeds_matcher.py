"""Matchers of each kind."""

SEEDS = ["service=api", "pid!=1", r"service=~api-\d+", '{service!~"a|b", "thread"=`x`,}']


def write_seeds(directory):
    for number, text in enumerate(SEEDS):
        (directory / str(number)).write_text(text)
