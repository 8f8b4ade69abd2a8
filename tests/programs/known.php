<?php
// PHP whose true profile is known, with the scenarios of known.py.

function now() {
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']
        + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

function spin($seconds) {
    for ($end = now() + $seconds; now() < $end;)
        for ($i = 0; $i < 10000; $i++);
}

function three() { spin(0.003); }
function one() { spin(0.001); }

function shares() {
    for ($round = 0; $round < 400; $round++) {
        three();
        one();
    }
}

function x() { for ($i = 0; $i < 20; $i++); }
function y() { for ($i = 0; $i < 20; $i++); }
function a() { x(); }
function b() { y(); }

function alternate() {
    for ($end = now() + 0.5; now() < $end;) {
        for ($i = 0; $i < 1000; $i++) {
            a();
            b();
        }
    }
}

function called_back() { spin(0.01); }
function calls_c($library) { $library->call_back('called_back'); }

function callback() {
    $library = FFI::cdef('void call_back(void (*)(void));', $GLOBALS['argv'][2]);
    for ($round = 0; $round < 20; $round++)
        calls_c($library);
}

function produce() {
    while (true) {
        spin(0.005);
        yield;
    }
}

function consume($producer) { $producer->next(); }

function generator() {
    $producer = produce();
    for ($round = 0; $round < 50; $round++)
        consume($producer);
}

function passes_on() { yield from produce(); }
function delegates() { yield from passes_on(); }

function delegation() {
    $producer = delegates();
    for ($round = 0; $round < 50; $round++)
        consume($producer);
}

class Worker {
    static function produce() {
        while (true) {
            spin(0.005);
            Fiber::suspend();
        }
    }
}

function fiber() {
    $producer = new Fiber('Worker::produce');
    $producer->start();
    for ($round = 0; $round < 50; $round++)
        $producer->resume();
}

function in_child() { spin(0.2); }

function family() {
    spin(0.05);
    if (!pcntl_fork()) {
        in_child();
        exit(0);
    }
    pcntl_wait($status);
    proc_close(proc_open([PHP_BINARY, __FILE__, 'in_child'], [], $pipes));
}

function 名前() { spin(0.1); }
function größe() { 名前(); }

function lines() {
    for ($end = now() + 0.3; now() < $end;) {
        for ($i = 0; $i < 100000; $i++); // first line
        for ($i = 0; $i < 100000; $i++); // second line
    }
}

function even() { spin(0.002); }
function odd() { spin(0.002); }

function churn() {
    for ($i = 0; $i < 150; $i++)
        eval("function made_$i() { " . ($i % 2 ? 'odd' : 'even') . "(); } made_$i();");
}

function naps() { usleep(400000); }

function collects() {
    for ($kept = new stdClass(), $i = 0; $i < 100000; $i++)
        $kept->all[] = new stdClass();
    for ($end = now() + 0.3; now() < $end; gc_collect_cycles()) {
        $other = $kept;
        unset($other);
    }
}

function deep($levels = 1500) { $levels ? deep($levels - 1) : spin(0.1); }

function serves() {
    echo "ready\n";
    while (true) {
        three();
        one();
    }
}

$argv[1]();
