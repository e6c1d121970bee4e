ARG BASE
FROM $BASE
COPY a.txt /one/renamed
COPY a.txt b.txt /two/
COPY *.txt c.?? /globbed/
COPY src /tree
COPY src/ /tree/lib/
COPY ["with space.txt", "/with space/"]
COPY shortcut /followed
COPY src/link /followed-file
COPY c.md /tree
COPY src c.md /new
COPY b.txt /one/renamed
