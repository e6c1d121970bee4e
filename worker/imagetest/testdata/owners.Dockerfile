ARG BASE
FROM $BASE
RUN printf 'staff:x:500:\nalice:x:1234:\n' >>/etc/group && printf 'alice:x:1234:1234::/home/alice:/bin/sh\nbob:x:1000:500::/:/bin/sh\n' >>/etc/passwd
COPY --chown=alice src /alice/new/src
COPY --chown=alice:staff a.txt /shared/
COPY --chown=77 b.txt /shared/
COPY --chown=77:88 --chmod=604 c.md /shared/
COPY --chmod=750 src /modes
RUN chown -R bob /modes/lib && chgrp staff /bin/busybox
