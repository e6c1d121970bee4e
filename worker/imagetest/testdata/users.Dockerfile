ARG BASE
FROM $BASE
RUN printf 'staff:x:500:alice\nalice:x:1234:\n' >>/etc/group && echo alice:x:1234:1234::/home/alice:/bin/sh >>/etc/passwd
RUN mkdir -m 1777 /out && mkdir /home/alice && chown alice: /home/alice
USER alice
# Plain id would show that Docker 20.10 leaves the primary group out of the supplementary ones.
RUN (id -u && id -G) >/out/alice && echo $HOME >~/home && ! touch /etc/denied
WORKDIR /home/alice
RUN mkdir -p a/b && pwd >a/b/here
USER 4321:500
RUN (id -u && id -G) >/out/numeric && echo $HOME >>/out/numeric
USER root
RUN id -u >/out/root && echo $HOME >>/out/root && umask >>/out/root
