<?php
// As auto_prepend_file, this writes Excimer's folded stacks of a program to $EXCIMER_OUTPUT.
// The program starts when its input ends.

echo "held\n";
stream_get_contents(STDIN);
$excimer = new ExcimerProfiler();
$excimer->setEventType(EXCIMER_CPU);
$excimer->setPeriod(0.001);
$excimer->start();
register_shutdown_function(function () use ($excimer) {
    $excimer->stop();
    file_put_contents(getenv('EXCIMER_OUTPUT'), $excimer->getLog()->formatCollapsed());
});
