/* A dict as an Example, if each value is of a form that its feature has had before. dicts.py documents the rules.
   Only exact, built-in types get this far, so no code of the caller's runs and nothing changes meanwhile. */
#include "objects.h"

#include <math.h>

typedef struct {
    Span name;
    PyObject *key, *value, *rule;
} Entry;

typedef struct {
    Buffer out;
    PyObject *array_type;
} Serializer;

enum { RULE_KIND, RULE_TYPES, RULE_FORMAT, RULE_SHAPE, RULE_CHECKS_DIGITS, RULE_SIZE };

static inline bool append_varint(Buffer *out, uint64_t value) {
    if (!reserve(out, 10)) return false;
    out->size = (size_t)(put_padded_varint(out->data + out->size, value) - out->data);
    return true;
}

static bool append_field(Buffer *out, const void *content, size_t size) {
    return append(out, "\x0a", 1) && append_varint(out, size) && append(out, content, size);
}

/* Makes a field of all that was appended since `start`. */
static bool enclose(Buffer *out, size_t start, int field) {
    uint8_t head[11] = {(uint8_t)(field << 3 | 2)};
    size_t size = out->size - start, head_size = (size_t)(put_varint(head + 1, size) - head);
    if (!reserve(out, head_size)) return false;
    memmove(out->data + start + head_size, out->data + start, size);
    memcpy(out->data + start, head, head_size);
    out->size += head_size;
    return true;
}

static bool prints_alike(float narrow, double wide) {
    /* Any number of six digits does, and that is quicker to see. */
    double size = fabs(wide), scale = 1;
    while (size * scale < 1e5 && scale < 1e15) scale *= 10;
    if (size < 1e6 && (double)(int64_t)(size * scale + 0.5) / scale == size) return true;
    char text[NUMBER_SIZE + 1];
    uint32_t bits;
    memcpy(&bits, &narrow, 4);
    *put_float(text, bits) = 0;
    return PyOS_string_to_double(text, NULL, NULL) == wide;
}

static inline bool append_item(Buffer *out, PyObject *item, long kind, bool checks_digits) {
    if (kind == KIND_INT64) {
        long long number = PyLong_AsLongLong(item);
        return (number != -1 || !PyErr_Occurred()) && append_varint(out, (uint64_t)number);
    }
    if (kind == KIND_FLOAT) {
        double wide = PyFloat_AsDouble(item);
        if ((wide == -1 && PyErr_Occurred()) || (isfinite(wide) && fabs(wide) >= 0x1.ffffffp127)) return false;
        float narrow = (float)wide;
        return (!checks_digits || narrow == wide || isnan(wide) || prints_alike(narrow, wide)) && append(out, &narrow, 4);
    }
    Py_ssize_t size;
    char *text = NULL;
    if (PyUnicode_CheckExact(item)) {
        /* Asking a string for its UTF-8 would make it keep a copy. */
        if (!(item = PyUnicode_AsUTF8String(item))) return false;
    } else {
        Py_INCREF(item);
    }
    bool is_added = PyBytes_AsStringAndSize(item, &text, &size) == 0 && append_field(out, text, (size_t)size);
    Py_DECREF(item);
    return is_added;
}

static bool is_among(PyObject *types, PyObject *item) {
    for (Py_ssize_t i = PyTuple_Size(types); i-- > 0;)
        if (PyTuple_GetItem(types, i) == (PyObject *)Py_TYPE(item)) return true;
    return false;
}

static bool fits(PyObject *shape, const Py_ssize_t *sides, int rank) {
    if (shape == Py_None) return true;
    if (PyTuple_Size(shape) != rank) return false;
    for (int axis = 0; axis < rank; axis++) {
        Py_ssize_t side = PyLong_AsSsize_t(PyTuple_GetItem(shape, axis));
        if (side != -1 && side != sides[axis]) return false;
    }
    return true;
}

static bool append_array(Buffer *out, PyObject *array, long kind, PyObject *format, PyObject *shape) {
    Py_buffer view;
    if (format == Py_None || PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) return false;
    Span data = {view.buf, (size_t)view.len};
    bool is_added = view.ndim && PyUnicode_CompareWithASCIIString(format, view.format) == 0 && fits(shape, view.shape, view.ndim);
    if (is_added && kind == KIND_BYTES) is_added = append_field(out, data.data, data.size);
    if (is_added && kind == KIND_FLOAT) is_added = append(out, data.data, data.size);
    for (size_t i = 0; is_added && kind == KIND_INT64 && i < data.size / 8; i++) is_added = append_varint(out, entry(data, i));
    PyBuffer_Release(&view);
    return is_added;
}

static bool append_values(Serializer *self, PyObject *value, long kind, PyObject *rule) {
    PyObject *types = PyTuple_GetItem(rule, RULE_TYPES), *shape = PyTuple_GetItem(rule, RULE_SHAPE);
    if ((PyObject *)Py_TYPE(value) == self->array_type)
        return append_array(&self->out, value, kind, PyTuple_GetItem(rule, RULE_FORMAT), shape);
    bool checks_digits = PyTuple_GetItem(rule, RULE_CHECKS_DIGITS) == Py_True, is_list = PyList_CheckExact(value);
    Py_ssize_t count = 1;
    if (!is_list && !PyTuple_CheckExact(value))
        return is_among(types, value) && (fits(shape, &count, 0) || fits(shape, &count, 1)) &&
               append_item(&self->out, value, kind, checks_digits);
    count = PyObject_Length(value);
    if (PyTuple_Size(types) <= 0 || !fits(shape, &count, 1)) return false;
    PyTypeObject *accepted = NULL;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = is_list ? PyList_GetItem(value, i) : PyTuple_GetItem(value, i);
        if (!item || (Py_TYPE(item) != accepted && !is_among(types, item))) return false;
        accepted = Py_TYPE(item);
        if (!append_item(&self->out, item, kind, checks_digits)) return false;
    }
    return true;
}

static bool append_feature(Serializer *self, PyObject *value, PyObject *rule) {
    if (value == Py_None) return true;
    if (!rule || PyTuple_Size(rule) != RULE_SIZE) return false;
    long kind = PyLong_AsLong(PyTuple_GetItem(rule, RULE_KIND));
    size_t start = self->out.size;
    if (!append_values(self, value, kind, rule)) return false;
    bool is_packed = kind != KIND_BYTES && self->out.size > start;
    return (!is_packed || enclose(&self->out, start, 1)) && enclose(&self->out, start, (int)kind);
}

static bool append_steps(Serializer *self, PyObject *value, PyObject *rule) {
    bool is_known = PyList_CheckExact(value) || PyTuple_CheckExact(value) || (PyObject *)Py_TYPE(value) == self->array_type;
    PyObject *steps = is_known ? PySequence_Tuple(value) : NULL;
    bool is_added = steps;
    for (Py_ssize_t i = 0; is_added && i < PyTuple_Size(steps); i++) {
        size_t start = self->out.size;
        is_added = append_feature(self, PyTuple_GetItem(steps, i), rule) && enclose(&self->out, start, 1);
    }
    Py_XDECREF(steps);
    return is_added;
}

static int by_name(const void *a, const void *b) { return compare_names(((const Entry *)a)->name, ((const Entry *)b)->name); }

/* An Example's features if `lists` is given, which then gets any feature lists; otherwise those. */
static bool append_map(Serializer *self, PyObject *dict, PyObject *rules, PyObject **lists) {
    if (!PyDict_CheckExact(dict)) return false;
    Entry *entries = calloc((size_t)PyDict_Size(dict) + 1, sizeof *entries);
    size_t count = 0, start = self->out.size;
    bool is_added = entries;
    PyObject *key, *value;
    for (Py_ssize_t position = 0, size; is_added && PyDict_Next(dict, &position, &key, &value);) {
        const char *name = PyUnicode_CheckExact(key) ? PyUnicode_AsUTF8AndSize(key, &size) : NULL;
        if (!(is_added = name)) break;
        if (lists && name[0] == '@' && PyUnicode_CompareWithASCIIString(key, FEATURE_LISTS_KEY) == 0) *lists = value;
        else entries[count++] = (Entry){{(const uint8_t *)name, (size_t)size}, Py_NewRef(key), Py_NewRef(value),
                                        PyDict_GetItem(rules, key)};
    }
    if (is_added) qsort(entries, count, sizeof *entries, by_name);
    for (Entry *each = entries; is_added && each < entries + count; each++) {
        size_t pair = self->out.size;
        is_added = append_field(&self->out, each->name.data, each->name.size);
        size_t content = self->out.size;
        is_added = is_added && (lists ? append_feature : append_steps)(self, each->value, each->rule) &&
                   enclose(&self->out, content, 2) && enclose(&self->out, pair, 1);
    }
    for (size_t i = 0; i < count; i++) Py_DECREF(entries[i].key), Py_DECREF(entries[i].value);
    free(entries);
    return is_added && enclose(&self->out, start, lists ? 1 : 2);
}

PyObject *py_serialize(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *record, *rules, *step_rules, *lists = NULL;
    Serializer self = {0};
    if (!PyArg_ParseTuple(args, "OO!O!O", &record, &PyDict_Type, &rules, &PyDict_Type, &step_rules, &self.array_type))
        return NULL;
    bool is_whole = reserve(&self.out, 512) && append_map(&self, record, rules, &lists) &&
                    (!lists || append_map(&self, lists, step_rules, NULL)) && !PyErr_Occurred();
    PyErr_Clear(); /* the general encoder meets the same fault, and names it */
    PyObject *result = is_whole ? PyBytes_FromStringAndSize((const char *)self.out.data, (Py_ssize_t)self.out.size)
                                : Py_NewRef(Py_None);
    free(self.out.data);
    return result;
}

PyObject *py_frame(PyObject *Py_UNUSED(module), PyObject *payloads) {
    Buffer data = {0}, bounds = {0};
    bool has_room = append64(&bounds, 0);
    for (Py_ssize_t i = 0; has_room && i < PyList_Size(payloads); i++) {
        Py_buffer payload;
        if (PyObject_GetBuffer(PyList_GetItem(payloads, i), &payload, PyBUF_SIMPLE) != 0) break;
        has_room = append_frame(&data, (Span){payload.buf, (size_t)payload.len}) && append64(&bounds, data.size);
        PyBuffer_Release(&payload);
    }
    if (!has_room) PyErr_NoMemory();
    if (!PyErr_Occurred()) return Py_BuildValue("NN", block_from(&data), block_from(&bounds));
    free(data.data);
    free(bounds.data);
    return NULL;
}
