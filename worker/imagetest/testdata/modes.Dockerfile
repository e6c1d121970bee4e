ARG BASE
FROM $BASE
RUN mkdir /m && cd /m && touch setuid setgid none && chown 7:8 setuid setgid && chmod 4755 setuid && chmod 2711 setgid && chmod 0 none \
    && mkdir -m 2775 inherit && chgrp 9 inherit && chmod 2775 inherit && touch inherit/file && mkdir inherit/dir \
    && mkdir -m 1777 sticky && mkfifo fifo && (umask 077 && mkdir private && echo x >private/file)
RUN chmod 700 /home && chmod 640 /m/none && chown 5:6 /run && echo kept >/tmp/kept && echo kept >/run/kept
