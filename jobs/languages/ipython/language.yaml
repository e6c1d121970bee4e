# Python in a Jupyter kernel. The programs are in the image, where E2B's routes find them too.
name: ipython
image: code-interpreter
sources:
  main.ipy: "{{.Code}}"
run: [/usr/bin/python3, -I, -S, /opt/kiln/kernel_client.py, step, "{{.Reply}}", main.ipy]
session: [/usr/bin/python3, -I, -S, /opt/kiln/kernel_client.py, step, "{{.Reply}}"]
kernel: [/usr/bin/python3, -I, -S, /opt/kiln/kernel_client.py, step, /dev/null, /dev/null]

probe:
  good: print("ok")
  bad: raise ValueError
