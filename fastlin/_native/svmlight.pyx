"""Parses svmlight text, a piece a thread: lines of `label,... qid:n index:value ... # comment`."""

import numpy as np

from libc.math cimport NAN, isfinite
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memchr, strncmp
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

include "decimal.pxi"
include "parallel.pxi"

cdef enum:
    LEAST_PIECE_BYTES = 65536

cdef enum Fault:
    NO_FAULT, BAD_LABEL, LABEL_LIST, BAD_PAIR, BAD_INDEX, BAD_VALUE, REPEATED_INDEX

FAULTS = {
    BAD_LABEL: "the label {} is not a finite number",
    LABEL_LIST: "the label {} is not a number, but a list as in a multilabel file",
    BAD_PAIR: "{} is not of the form index:value",
    BAD_INDEX: f"the index in {{}} is above {INT32_MAX - 1}",
    BAD_VALUE: "the value in {} is not a finite number",
    REPEATED_INDEX: "an index occurs twice",
}


class ParseError(ValueError):
    """Its arguments are a message, with {} for the word at fault, and that word's offset."""


cdef struct Piece:
    const char* text  # where offsets count from
    const char* start
    const char* end  # just after a line feed
    bint takes_lists  # of labels
    int64_t n_line_feeds, max_rows, max_entries, max_further
    int64_t n_rows, n_entries, n_further
    double* labels  # each row's first
    double* further_labels
    int64_t* further_rows
    int64_t* row_offsets
    int64_t* row_sizes
    int32_t* indices
    double* values
    Fault fault
    const char* fault_at


def parse(const unsigned char[::1] text, int n_threads, bint takes_lists=False):
    """Parses whole lines, the last of which ends in a line feed too.

    Returns the number of line feeds, and for each piece seven arrays: its rows' first labels
    (NaN for none), offsets in the text and sizes; its entries' indices and values; and the
    labels that follow a comma, and their rows in the piece.
    """
    if text.shape[0] == 0 or text[text.shape[0] - 1] != c'\n':
        raise ValueError("the text must end in a line feed")
    cdef int i, n_pieces = max(1, min(n_threads, text.shape[0] // LEAST_PIECE_BYTES))
    cdef vector[Piece] pieces = split(<const char*>&text[0], text.shape[0], n_pieces)
    for i in range(n_pieces):
        pieces[i].takes_lists = takes_lists

    with nogil:
        parallel_for(n_pieces, n_pieces, measure, pieces.data())
    arrays = [allocate(&pieces[i]) for i in range(n_pieces)]
    with nogil:
        parallel_for(n_pieces, n_pieces, read_piece, pieces.data())

    cdef Piece piece
    n_line_feeds, results = 0, []
    for i in range(n_pieces):
        piece = pieces[i]
        if piece.fault != NO_FAULT:
            raise ParseError(FAULTS[piece.fault], piece.fault_at - piece.text)
        n_line_feeds += piece.n_line_feeds
        sizes = [piece.n_rows] * 3 + [piece.n_entries] * 2 + [piece.n_further] * 2
        results.append(tuple([array[:size] for array, size in zip(arrays[i], sizes)]))
    return n_line_feeds, results


cdef vector[Piece] split(const char* text, int64_t size, int n_pieces):
    """Cuts the text into about equal pieces of whole lines. A piece may be empty."""
    cdef vector[Piece] pieces = vector[Piece](n_pieces)
    cdef int64_t last
    cdef int i
    for i in range(n_pieces):
        last = size * (i + 1) // n_pieces - 1
        pieces[i].text = text
        pieces[i].start = pieces[i - 1].end if i else text
        pieces[i].end = <const char*>memchr(text + last, c'\n', size - last) + 1
    return pieces


cdef void measure(Piece* pieces, Part part) noexcept nogil:
    """Bounds the rows by the line ends, the entries by the colons, and the lists by the commas."""
    cdef Piece* piece = &pieces[part.index]
    cdef const char* p = piece.start
    cdef unsigned char feeds, returns, colons, commas  # counts of one byte vectorise widest
    cdef int i, run
    while p < piece.end:
        run = min(piece.end - p, 240)
        feeds = returns = colons = commas = 0
        for i in range(run):
            feeds += p[i] == c'\n'
            returns += p[i] == c'\r'
            colons += p[i] == c':'
            commas += p[i] == c','
        piece.n_line_feeds += feeds
        piece.max_rows += feeds + returns
        piece.max_entries += colons
        piece.max_further += commas
        p += run


cdef tuple allocate(Piece* piece):
    # One spare element each, so that there is a first to point at.
    cdef double[::1] labels = np.empty(piece.max_rows + 1)
    cdef int64_t[::1] row_offsets = np.empty(piece.max_rows + 1, np.int64)
    cdef int64_t[::1] row_sizes = np.empty(piece.max_rows + 1, np.int64)
    cdef int32_t[::1] indices = np.empty(piece.max_entries + 1, np.int32)
    cdef double[::1] values = np.empty(piece.max_entries + 1)
    cdef double[::1] further_labels = np.empty(piece.max_further + 1)
    cdef int64_t[::1] further_rows = np.empty(piece.max_further + 1, np.int64)
    piece.further_labels, piece.further_rows = &further_labels[0], &further_rows[0]
    piece.labels, piece.row_offsets, piece.row_sizes = &labels[0], &row_offsets[0], &row_sizes[0]
    piece.indices, piece.values = &indices[0], &values[0]
    return (
        labels.base, row_offsets.base, row_sizes.base, indices.base, values.base,
        further_labels.base, further_rows.base,
    )


cdef void read_piece(Piece* pieces, Part part) noexcept nogil:
    cdef Piece piece = pieces[part.index]  # a copy, so that threads write to no common cache line
    cdef const char* p = piece.start
    while p < piece.end:
        p = skip_blanks(p)
        if not ends_row(p[0]):
            p = read_row(&piece, p)
            if p == NULL:
                break
        while not ends_line(p[0]):  # a comment
            p += 1
        p += 1
    pieces[part.index] = piece


cdef inline const char* read_row(Piece* piece, const char* start) noexcept nogil:
    """Returns the end of the row, or NULL after recording a fault."""
    cdef double label
    cdef const char* p = read_decimal(start, piece.end, &label)
    if (p != NULL and p[0] == c':') or is_query_id(start):
        label, p = NAN, start
    else:
        while p != NULL and p[0] == c',':
            p = read_further_label(piece, p + 1)
        if p == NULL or not ends_word(p[0]) or not isfinite(label):
            return fail(piece, BAD_LABEL, start)
        if piece.n_further and not piece.takes_lists:
            return fail(piece, LABEL_LIST, start)
    p = skip_query_id(skip_blanks(p))

    cdef int32_t* indices = piece.indices + piece.n_entries
    cdef double* values = piece.values + piece.n_entries
    cdef int64_t size = 0
    cdef bint ascending = True
    while not ends_row(p[0]):
        p = read_entry(piece, p, &indices[size], &values[size])
        if p == NULL:
            return NULL
        ascending &= size == 0 or indices[size - 1] < indices[size]
        size += 1
        p = skip_blanks(p)
    if not ascending and not sort_distinct(indices, values, size):
        return fail(piece, REPEATED_INDEX, start)

    piece.labels[piece.n_rows] = label
    piece.row_offsets[piece.n_rows] = start - piece.text
    piece.row_sizes[piece.n_rows] = size
    piece.n_rows += 1
    piece.n_entries += size
    return p


cdef inline const char* read_further_label(Piece* piece, const char* start) noexcept nogil:
    cdef double label
    cdef const char* p = read_decimal(start, piece.end, &label)
    if p == NULL or not isfinite(label):
        return NULL
    piece.further_labels[piece.n_further] = label
    piece.further_rows[piece.n_further] = piece.n_rows
    piece.n_further += 1
    return p


cdef inline const char* read_entry(
    Piece* piece, const char* start, int32_t* index, double* value
) noexcept nogil:
    cdef uint64_t number = 0
    cdef const char* p = read_digits(start, &number)
    if p == start or p[0] != c':':
        return fail(piece, BAD_PAIR, start)
    if p - start > MAX_DIGITS or number >= <uint64_t>INT32_MAX:
        return fail(piece, BAD_INDEX, start)
    index[0] = <int32_t>number
    p = read_decimal(skip_blanks(p + 1), piece.end, value)
    if p == NULL or not ends_word(p[0]) or not isfinite(value[0]):
        return fail(piece, BAD_VALUE, start)
    return p


cdef inline bint is_query_id(const char* p) noexcept nogil:
    return p[0] == c'q' and strncmp(p, b"qid:", 4) == 0


cdef inline const char* skip_query_id(const char* p) noexcept nogil:
    if is_query_id(p):
        while not ends_word(p[0]):
            p += 1
    return skip_blanks(p)


cdef bint sort_distinct(int32_t* indices, double* values, int64_t size) noexcept nogil:
    """Sorts a row by index. Returns whether its indices all differ."""
    cdef vector[pair[int32_t, double]] entries
    cdef int64_t i
    entries.resize(size)
    for i in range(size):
        entries[i].first, entries[i].second = indices[i], values[i]
    sort(entries.begin(), entries.end())
    for i in range(size):
        indices[i], values[i] = entries[i].first, entries[i].second
        if i > 0 and indices[i] == indices[i - 1]:
            return False
    return True


cdef inline const char* fail(Piece* piece, Fault fault, const char* at) noexcept nogil:
    piece.fault, piece.fault_at = fault, at
    return NULL


cdef inline const char* skip_blanks(const char* p) noexcept nogil:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline bint is_blank(char c) noexcept nogil:
    return c == c' ' or c == c'\t'


cdef inline bint ends_line(char c) noexcept nogil:
    return c == c'\n' or c == c'\r'


cdef inline bint ends_row(char c) noexcept nogil:
    return ends_line(c) or c == c'#'


cdef inline bint ends_word(char c) noexcept nogil:
    return is_blank(c) or ends_row(c)
