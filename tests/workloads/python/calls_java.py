"""calls_java.py LIBJVM CLASSPATH: starts a JVM in this process, and calls Guest.outer() by JNI."""

import ctypes as c
import sys
import time


class Options(c.Structure):
    _fields_ = (("version", c.c_int), ("count", c.c_int), ("list", c.c_void_p), ("lax", c.c_bool))


def jni(index, result, *arguments):
    """Calls the function at this place in the JNIEnv's table."""
    table = c.cast(env, c.POINTER(c.POINTER(c.c_void_p)))[0]
    return c.CFUNCTYPE(result, *[c.c_void_p] * (1 + len(arguments)))(table[index])(env, *arguments)


def call_java():
    guest = jni(6, c.c_void_p, b"Guest")  # FindClass
    outer = jni(113, c.c_void_p, guest, b"outer", b"()V")  # GetStaticMethodID
    end = time.thread_time() + 0.7
    while time.thread_time() < end:
        jni(143, None, guest, outer, None)  # CallStaticVoidMethodA


vm, env = c.c_void_p(), c.c_void_p()
words = (c.c_char_p * 4)(b"-Djava.class.path=" + sys.argv[2].encode(), None, b"-XX:-UsePerfData")
options = Options(0x10008, 2, c.addressof(words), False)
assert c.CDLL(sys.argv[1]).JNI_CreateJavaVM(c.byref(vm), c.byref(env), c.byref(options)) == 0
call_java()
