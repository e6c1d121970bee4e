ARG BASE
FROM $BASE
RUN mkdir -p /usr/lib && ln -s usr/lib /lib && ln -s /usr/lib /absolute && echo one >/usr/lib/one && ln /usr/lib/one /hard && ln -s missing /dangling
COPY a.txt /lib/
COPY src /absolute/src
RUN chown -h 7:8 /dangling && ln -sfn /etc /absolute && echo more >>/lib/a.txt
WORKDIR /lib/made
RUN pwd -P >where
