ARG BASE
FROM $BASE
COPY src large.bin /d/
RUN mkdir -p /e/old /f && echo old >/e/old/file && echo file >/g && echo x >/f/x && cp /d/large.bin /e/
RUN rm /d/main.c /bin/vi && rm -r /e && mkdir /e && echo new >/e/new && cp /d/large.bin /e/other
RUN rm /g && mkdir /g && echo in >/g/in && rm -r /f && echo file >/f && mv /d/lib /moved
RUN echo back >/d/main.c && mkdir /d/lib && touch /temporary && rm /temporary /e/other
