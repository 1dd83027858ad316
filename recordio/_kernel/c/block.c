#include "block.h"

typedef struct {
    PyObject_HEAD
    Buffer buffer;
} Block;

static PyTypeObject *block_type;

static int block_lend(PyObject *self, Py_buffer *view, int flags) {
    static uint64_t nothing;
    Buffer *buffer = &((Block *)self)->buffer;
    void *data = buffer->data ? (void *)buffer->data : &nothing;
    return PyBuffer_FillInfo(view, self, data, (Py_ssize_t)buffer->size, 0, flags);
}

static void block_free(PyObject *self) {
    free(((Block *)self)->buffer.data);
    PyObject_Free(self);
    Py_DECREF((PyObject *)block_type);
}

bool block_type_init(void) {
    static PyType_Slot slots[] = {{Py_bf_getbuffer, block_lend}, {Py_tp_dealloc, block_free}, {0, NULL}};
    static PyType_Spec spec = {"recordio._kernel._native.Block", sizeof(Block), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    block_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return block_type != NULL;
}

PyObject *block_from(Buffer *buffer) {
    Block *block = PyObject_New(Block, block_type);
    if (block) block->buffer = *buffer;
    else free(buffer->data);
    *buffer = (Buffer){0};
    return (PyObject *)block;
}
