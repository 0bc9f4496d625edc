"""The tokens of protobuf's text format: blanks, comments, words and quoted strings."""

cimport cython
from libc.stdint cimport int64_t, uint32_t

from graphcore._core.base.buffers cimport view_span
from graphcore._core.base.span cimport bytes_span, span, starts_with, text_of


cdef extern from "Python.h":
    bint Py_UNICODE_ISSPACE(Py_UCS4 character)


class TextError(ValueError):
    """The text is not the message that it should be. Lines and columns count from 1."""

    def __init__(self, reason, line, column, is_on_last_line):
        super().__init__(reason, line, column, is_on_last_line)
        self.reason, self.line, self.column, self.is_on_last_line = self.args

    def __str__(self):
        return f"line {self.line}, column {self.column}: {self.reason}"


cdef enum:  # the classes of a byte
    BLANK = 1
    STARTS_NAME = 2
    IN_NAME = 4
    STARTS_NUMBER = 8
    IN_NUMBER = 16
    ENDS_RUN = 32  # it needs attention inside a string

cdef enum:
    LONGEST_SHOWN = 60
    STRETCH = 4096  # how many bytes of a string are unescaped between checks for room

cdef uint8_t[256] CLASSES
cdef uint8_t[256] ESCAPED  # what a letter after a backslash stands for, or 0


cdef void classify(bytes members, int classes) noexcept:
    for member in members:
        CLASSES[<uint8_t>member] |= classes


classify(b" \t\n\v\f\r\x1c\x1d\x1e\x1f", BLANK)
classify(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_", STARTS_NAME | IN_NAME | IN_NUMBER)
classify(b"0123456789+-", STARTS_NUMBER | IN_NAME | IN_NUMBER)
classify(b".", IN_NUMBER)
classify(b"\\\"'\n", ENDS_RUN)
for letter, meaning in zip(b"abfnrtv\\\"'", b"\a\b\f\n\r\t\v\\\"'"):
    ESCAPED[<uint8_t>letter] = meaning


cdef inline bint ends_line(uint8_t byte) noexcept:
    return byte == c"\n" or byte == c"\r"


cdef inline int digit_value(uint8_t byte) noexcept:
    """The value of a hexadecimal digit, or 16 for any other byte."""
    if c"0" <= byte <= c"9":
        return byte - c"0"
    return (byte | 32) - c"a" + 10 if c"a" <= byte | 32 <= c"f" else 16


cdef inline bint is_octal_escape(const uint8_t* at) noexcept:
    """Whether four bytes are a backslash and the three octal digits of a byte."""
    return (at[0] == c"\\") & (at[1] & 0xFC == c"0") & (at[2] & 0xF8 == c"0") & (at[3] & 0xF8 == c"0")


cdef int take_digits(const uint8_t** at, const uint8_t* end, int base, int most, uint32_t* code) noexcept:
    """Reads at most so many digits into `code`, and counts them."""
    cdef int count = 0
    code[0] = 0
    while count < most and at[0] != end and digit_value(at[0][0]) < base:
        code[0] = code[0] * base + digit_value(at[0][0])
        at[0] += 1
        count += 1
    return count


cdef int character_size(const uint8_t* at, const uint8_t* end) noexcept:
    cdef int size = 1
    while size < 4 and at + size != end and at[size] & 0xC0 == 0x80:
        size += 1
    return size


cdef int wide_blank_size(const uint8_t* at, const uint8_t* end) noexcept:
    """The size of a blank beyond ASCII, such as a no-break space, or 0 if there is none."""
    size = character_size(at, end)
    cdef uint32_t code = at[0] & (0xFF >> (size + 1))
    for i in range(1, size):
        code = code << 6 | at[i] & 0x3F
    return size if 1 < size < 4 and Py_UNICODE_ISSPACE(code) else 0


cdef str shown(Span word):
    if word.size > LONGEST_SHOWN:
        return repr(text_of(span(word.data, LONGEST_SHOWN)) + "...")
    return repr(text_of(word))


def first_word(memoryview text not None):
    """The start of the first token, or "" if the text has only blanks and comments."""
    word = Scanner(text).word()
    return text_of(span(word.data, min(word.size, LONGEST_SHOWN)))


@cython.final
cdef class Scanner:
    def __cinit__(self, memoryview text not None):
        if not text.c_contiguous:
            raise ValueError("the text must be contiguous")
        whole = view_span(text)
        self.text, self.end = text, whole.data + whole.size
        self.start = self.at = whole.data + (3 if starts_with(whole, b"\xef\xbb\xbf") else 0)
        self.skip_blanks()

    cdef void skip_blanks(self) noexcept:
        at, end = self.at, self.end
        while at != end:
            if CLASSES[at[0]] & BLANK:
                at += 1
            elif at[0] == c"#":
                while at != end and not ends_line(at[0]):
                    at += 1
            elif at[0] > 127 and wide_blank_size(at, end):
                at += character_size(at, end)
            else:
                break
        self.at = at

    cdef Span word(self) noexcept:
        cdef int inner = 0
        first, end = self.at, self.end
        if first == end:
            return span(first, 0)
        at = first + 1
        if CLASSES[first[0]] & STARTS_NAME:
            inner = IN_NAME
        elif CLASSES[first[0]] & STARTS_NUMBER or (first[0] == c"." and at != end and c"0" <= at[0] <= c"9"):
            inner = IN_NUMBER
        else:
            at = first + character_size(first, end)
        while at != end and CLASSES[at[0]] & inner:
            at += 1
        self.at = at
        self.skip_blanks()
        return span(first, at - first)

    cdef int string(self, Writer out) except -1:
        if not (self.sees(c'"') or self.sees(c"'")):
            self.expected(self.at, "a quoted string")
        while self.sees(c'"') or self.sees(c"'"):
            self.quoted(out)
            self.skip_blanks()
        return 0

    cdef int quoted(self, Writer out) except -1:
        """Takes one string. The inner loop handles what fills large files: plain bytes and `\\ooo`."""
        opening, end = self.at, self.end
        self.at += 1
        while True:
            if out.capacity - out.size < STRETCH:
                out.grow(STRETCH)
            at, written = self.at, out.data + out.size
            stop = at + min(<int64_t>(end - at), <int64_t>STRETCH)
            while at < stop:
                if not CLASSES[at[0]] & ENDS_RUN:
                    written[0] = at[0]
                    at += 1
                elif end - at > 3 and is_octal_escape(at):
                    written[0] = (at[1] & 3) << 6 | (at[2] & 7) << 3 | at[3] & 7
                    at += 4
                else:
                    break
                written += 1
            self.at, out.size = at, written - out.data
            if at == end or at[0] == c"\n":
                return self.fail(opening, "the string has no closing quote on its line")
            if at[0] == c"\\":
                self.escape(out)
                continue
            self.at += 1
            if at[0] == opening[0]:
                return 0
            out.raw(span(at, 1))

    cdef int escape(self, Writer out) except -1:
        """Takes a backslash and what it escapes. Before any other character, it stands for itself."""
        cdef uint32_t code = 0
        cdef uint8_t byte = c"\\"
        cdef uint8_t letter = self.at[1] if self.end - self.at > 1 else 0
        place = self.at
        self.at += 1
        if ESCAPED[letter]:
            byte = ESCAPED[letter]
            self.at += 1
        elif take_digits(&self.at, self.end, 8, 3, &code):
            if code > 255:
                self.fail(place, "an octal escape is at most \\377")
            byte = code
        elif letter == c"x":
            self.at += 1
            if not take_digits(&self.at, self.end, 16, 2, &code):
                self.fail(place, "\\x needs a hexadecimal digit")
            byte = code
        elif letter == c"u" or letter == c"U":
            self.at += 1
            wanted = 4 if letter == c"u" else 8
            count = take_digits(&self.at, self.end, 16, wanted, &code)
            if count < wanted or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
                self.fail(place, f"\\{letter:c} needs the {wanted} hexadecimal digits of a Unicode character")
            encoded = chr(code).encode()
            return out.raw(bytes_span(encoded))
        elif letter == c"N":
            return self.named_escape(out)
        return out.raw(span(&byte, 1))

    cdef int named_escape(self, Writer out) except -1:
        """Takes `N{name}`, which Python's reader allows for the first 256 characters, as one byte."""
        place = self.at - 1
        spelling = (<const char*>place)[:min(<int64_t>(self.end - place), 100)]
        spelling = spelling[:spelling.find(b"}") + 1] or b"\\N"
        try:
            encoded = spelling.decode("unicode_escape").encode("latin-1")
        except UnicodeError:
            encoded = None
        if encoded is None:
            self.fail(place, "\\N needs the name of a Latin-1 character, in braces")
        self.at = place + len(spelling)
        return out.raw(bytes_span(encoded))

    cdef int fail(self, const uint8_t* place, str reason) except -1:
        cdef int64_t line = 1, column = 1
        last = self.end
        while last != self.start and CLASSES[last[-1]] & BLANK:
            last -= 1
        place = min(place, last)
        at = self.start
        while at != place:
            if at[0] == c"\n" or (at[0] == c"\r" and (at + 1 == self.end or at[1] != c"\n")):
                line, column = line + 1, 1
            elif at[0] & 0xC0 != 0x80:
                column += 1
            at += 1
        while at != last and not ends_line(at[0]):
            at += 1
        raise TextError(reason, line, column, at == last)

    cdef int expected(self, const uint8_t* place, str wanted) except -1:
        self.at = place
        found = self.word()
        return self.fail(place, f"expected {wanted}, but found {shown(found) if found.size else 'the end'}")
