from configparser import ConfigParser

from setuptools import setup

settings = ConfigParser()
settings.read("settings.ini", encoding="utf-8")
setup(
    install_requires=settings["requirements"]["install"].split(),
    extras_require={name: lines.split() for name, lines in settings["extras"].items()},
)
