ARG BASE
FROM $BASE
ADD plain.tar /plain/
ADD zipped.tgz /opt/zipped
ADD false.tar a.txt /files/
COPY zipped.tgz /files/
ADD --chmod=644 zipped.tgz /modes/
ADD src /added
ADD plain.tar /
