#!/usr/bin/env bash
apt-get install -y python3 python3-pip python3-dev
apt-get install -y libgl1
pip3 install -r /autograder/source/requirements.txt
