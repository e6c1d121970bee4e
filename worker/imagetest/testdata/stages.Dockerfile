ARG BASE
FROM $BASE AS tools
ENV INHERITED=yes
WORKDIR /build
COPY src .
RUN cat main.c lib/util.c >out && chown -R 7:8 out lib && chmod 4755 out

FROM tools AS more
RUN echo $INHERITED >inherited

FROM $BASE AS unused
RUN false

FROM scratch
COPY --from=tools /bin /bin
COPY --from=0 /etc/passwd /etc/group /etc/
COPY --from=more /build/out /build/inherited /app/
COPY --from=more --chown=3:4 /build/lib /app/owned
COPY --from=more /build/lib /app/lib
RUN mkdir -p /home /run && mkdir -p -m 1777 /tmp && ls /app >/app/list
