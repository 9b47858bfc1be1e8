package demo;

import java.io.File;

/**
 * Once FILE exists, runs each "PROGRAM ARGUMENT..." to its end. Then it stays, so that a profiler
 * that has fallen behind can still read it.
 */
public class Held {
    public static void main(String[] arguments) throws Exception {
        new Work(0).isLeft();
        System.out.println("held");
        while (!new File(arguments[0]).exists()) Thread.sleep(100);
        for (int i = 1; i < arguments.length; i++) {
            String[] words = arguments[i].split(" ", 2);
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, (Object) words[1].split(" "));
            for (Thread thread : Thread.getAllStackTraces().keySet())
                if (!thread.isDaemon() && thread != Thread.currentThread()) thread.join();
        }
        System.out.println("done");
        Thread.sleep(Long.MAX_VALUE);
    }
}
