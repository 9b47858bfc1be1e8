/* The native side of demo.Shapes: half of its time is spent here, and half back in Java. */
#include <jni.h>

static volatile unsigned long sink;

__attribute__((noipa)) static void native_burn(jlong steps)
{
	unsigned long x = sink;

	for (jlong i = 0; i < steps; i++)
		x = x * 6364136223846793005UL + (x >> 7);
	sink = x;
}

JNIEXPORT void JNICALL Java_demo_Shapes_down(JNIEnv *env, jclass shapes, jlong steps)
{
	native_burn(steps);
	(*env)->CallStaticVoidMethod(env, shapes,
				     (*env)->GetStaticMethodID(env, shapes, "up", "(J)V"), steps);
	sink += (*env)->ExceptionCheck(env);
}
