# Python with the packages that BigCodeBench imports, and the common ones of SandboxFusion's runtime.
# Where a pinned version has no build for this Python, it is the oldest that has.
from: base
apt:
  - tesseract-ocr
  - libgomp1
  - python3-tk
env:
  - MPLBACKEND=Agg
  - TF_CPP_MIN_LOG_LEVEL=2
files:
  /opt/kiln/requirements.txt: |
    beautifulsoup4==4.12.3
    blake3==1.0.4
    chardet==5.2.0
    cryptography==42.0.5
    django==4.2.7
    dnspython==2.6.1
    docxtpl==0.16.7
    faker==20.1.0
    flask==3.0.3
    flask-login==0.6.3
    flask-mail==0.9.1
    flask-restful==0.3.10
    flask-sqlalchemy==3.1.1
    flask-wtf==1.2.1
    folium==0.16.0
    gensim==4.4.0
    geopandas==0.14.4
    geopy==2.4.1
    gmpy2==2.2.1
    holidays==0.29
    jsonlines==4.0.0
    legacy-cgi==2.6.1 # Python 3.13 has dropped cgi.
    levenshtein==0.26.1
    librosa==0.11.0
    lxml==5.3.0
    matplotlib==3.9.4
    mechanize==0.4.9
    natsort==7.1.1
    networkx==3.2.1
    nltk==3.8.1
    numba==0.61.0
    numpy==2.1.3
    opencv-python-headless==4.10.0.84
    openpyxl==3.1.2
    pandas==2.2.3
    pillow==10.4.0
    plotly==5.18.0
    prettytable==3.10.0
    psutil==5.9.8
    pulp==2.8.0
    pycryptodome==3.20.0
    pydantic==2.9.2
    pyfakefs==5.7.1
    pyjwt==2.8.0
    pyquery==1.4.3
    pytesseract==0.3.13
    pytest-mock==3.12.0
    python-dateutil==2.9.0.post0
    python-docx==1.1.2
    python-http-client==3.3.7
    pytz==2023.3.post1
    pyyaml==6.0.2
    requests==2.31.0
    requests-mock==1.11.0
    rsa==4.9
    scikit-image==0.25.0
    scikit-learn==1.5.2
    scipy==1.14.1
    seaborn==0.13.2
    selenium==4.15.2
    sendgrid==6.11.0
    shapely==2.0.6
    soundfile==0.12.1
    statsmodels==0.14.4
    sympy==1.13.3
    tabulate==0.9.0
    tensorflow-cpu==2.20.0
    textblob==0.18.0.post0
    texttable==1.7.0
    toml==0.10.2
    werkzeug==3.0.1
    wikipedia==1.4.0
    wordcloud==1.9.4
    wordninja==2.0.0
    wtforms==3.1.2
    xlrd==2.0.1
    xlsxwriter==3.1.9
    xlwt==1.3.0
    xmltodict==0.13.0
run:
  # pip cannot remove Debian's packages, such as base's numpy, so it installs its own in front of them.
  - python3 -m pip install --quiet --no-cache-dir --ignore-installed --requirement /opt/kiln/requirements.txt
