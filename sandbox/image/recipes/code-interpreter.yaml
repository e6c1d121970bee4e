# Jupyter kernels for Python, Bash, JavaScript and TypeScript, with the usual scientific packages.
from: base
files:
  /opt/kiln/requirements.txt: |
    bash-kernel==0.10.0
    deno==2.9.9
    ipykernel==7.4.0
    ipython==9.19.1
    jupyter-client==8.10.0
    e2b-charts==1.1.0 # Reads the data back out of a figure.
    nbformat==5.11.1
    numpy==2.6.0
    wrapt==2.5.2
    beautifulsoup4==4.15.0
    matplotlib==3.10.9 # 3.11 has dropped arguments that models still write.
    openpyxl==3.1.5
    pandas==3.1.2
    pillow==13.0.0
    plotly==7.3.0
    requests==2.34.2
    scikit-learn==1.10.0
    scipy==1.18.1
    seaborn==0.13.2
    statsmodels==0.15.0
    sympy==1.14.0
  /usr/local/share/jupyter/kernels/kiln-python/kernel.json: |
    {"display_name": "Python", "language": "python",
     "argv": ["/usr/bin/python3", "-P", "/opt/kiln/kernel_ipython.py", "-f", "{connection_file}"]}
  /usr/local/share/jupyter/kernels/kiln-bash/kernel.json: |
    {"display_name": "Bash", "language": "bash", "env": {"PS1": "$"},
     "argv": ["/usr/bin/python3", "-P", "-m", "bash_kernel", "-f", "{connection_file}"]}
  /usr/local/share/jupyter/kernels/kiln-deno/kernel.json: |
    {"display_name": "Deno", "language": "typescript", "interrupt_mode": "message",
     "env": {"NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1"},
     "argv": ["/usr/local/bin/deno", "jupyter", "--quiet", "--kernel", "--conn", "{connection_file}"]}
run:
  # pip cannot remove Debian's packages, such as base's numpy, so it installs its own in front of them.
  - python3 -m pip install --quiet --no-cache-dir --ignore-installed --requirement /opt/kiln/requirements.txt
  # Without this, each sandbox would spend seconds on listing the fonts.
  - MPLCONFIGDIR=/opt/kiln/matplotlib python3 -c 'import matplotlib.font_manager'
  - chmod -R a+rX /opt/kiln
  - python3 -m compileall -q /opt/kiln
