import javax.tools.ToolProvider;

/** Compiles with javac's own classes for ever, which is a large and deep Java program. */
public class Compiling {
    public static void main(String[] arguments) {
        while (ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments) == 0) {}
    }
}
