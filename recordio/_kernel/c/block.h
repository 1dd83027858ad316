/* A Python object that lends a Buffer's bytes, so results reach NumPy without a copy. */
#ifndef RECORDIO_BLOCK_H
#define RECORDIO_BLOCK_H

#include <Python.h>

#include "kernel.h"

bool block_type_init(void);

/* Takes the bytes over, leaving `buffer` empty. */
PyObject *block_from(Buffer *buffer);

#endif
