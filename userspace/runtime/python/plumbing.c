#include "runtime/python/plumbing.h"

#include <fnmatch.h>
#include <string.h>

static const char *const patterns[] = {
	/* The loop, its ways in, and the handlers of a build that tail-calls. */
	"PyEval_Eval*",
	"_PyEval_Eval*",
	"_PyEval_Vector",
	"_TAIL_CALL_*",
	"py_trampoline_evaluator",
	"function_code_fastcall",
	"call_function",
	"do_call_core",
	"trace_call_function",
	"_Py_*Call*_StackRef*",
	"_PyCallMethodDescriptor*",
	"_PyJIT*Entry",
	"_PyTier2Interpreter",
	/* The call protocols. */
	"*PyObject_Vectorcall*",
	"*PyObject_Call",
	"*PyObject_Call[FMNO_][uebno_P]*",
	"_PyObject_FastCall*",
	"_PyObject_MakeTpCall",
	"_PyObject_MaybeCallSpecial*",
	"PyEval_Call*",
	"*PyVectorcall_Call",
	"_PyFunction_Vectorcall",
	"PyCFunction_Call",
	"object_vacall",
	"callmethod",
	"cfunction_call",
	"cfunction_vectorcall_*",
	"method_vectorcall*",
	"partial_call",
	"partial_vectorcall*",
	"type_call",
	"type_vectorcall",
	"wrapperdescr_*call",
	"wrapper_call",
	"wrap_call",
	/* From a type's slots to its special methods. */
	"slot_tp_*",
	"slot_nb_*",
	"slot_sq_*",
	"slot_mp_*",
	"slot_am_*",
	"_Py_slot_tp_*",
	"vectorcall_method",
	"vectorcall_maybe",
	"vectorcall_unbound",
	"call_method",
	"call_attribute",
	"call_unbound_noarg",
	"maybe_call_special_*",
	"property_descr_[gs]et",
	/* Into generators and coroutines. */
	"gen_send*",
	"gen_iternext",
	"_PyGen_Send",
	"PyGen_am_send",
	"*PyIter_Send",
	"coro_wrapper_send",
	"async_gen_asend_send",
	"_PyAsyncGenASend_Send",
};

/* In a UTF-8 locale fnmatch() widens both strings first, which is slow. */
static gboolean may_match(const char *pattern, const char *name)
{
	const char *literal = pattern + (*pattern == '*');

	return memmem(name, strlen(name), literal, strcspn(literal, "*?[")) != NULL;
}

gboolean python_is_plumbing(const char *function)
{
	/* The compiler's copies and parts of a function have suffixes, as do namesakes. */
	g_autofree char *name = g_strndup(function, strcspn(function, ". @#"));

	for (guint i = 0; i < G_N_ELEMENTS(patterns); i++)
		if (may_match(patterns[i], name) && !fnmatch(patterns[i], name, 0))
			return TRUE;
	return FALSE;
}
