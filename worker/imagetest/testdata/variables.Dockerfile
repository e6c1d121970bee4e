ARG BASE
ARG GLOBAL=global
FROM $BASE
ARG GIVEN=default
ARG UNSET
ARG GLOBAL
ENV DIR=/v/${GLOBAL} QUOTED="two words" ESCAPED=a\ b
ENV LATER=${DIR}/later FALLBACK=${UNSET:-fallback} PLUS=${GIVEN:+plus} LITERAL='$DIR'
ENV OLD form with spaces
ARG QUOTED=overridden
WORKDIR $DIR
WORKDIR ../relative/./path
COPY a.txt ${LATER}.txt
RUN for name in GIVEN UNSET GLOBAL DIR QUOTED ESCAPED LATER FALLBACK PLUS LITERAL OLD PATH BASE; do printenv $name || echo no $name; done >values
SHELL ["/bin/awk"]
RUN BEGIN { print ENVIRON["DIR"] >"by-awk" }
RUN ["/bin/sh", "-c", "echo \"$0\" >exec-form", "$DIR"]
