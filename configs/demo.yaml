# yaml-language-server: $schema=schema.json
# Simulated ratings. Musicals have a planted age effect; in dramas, the age groups only choose
# different films.
title: A real age effect, and a false one
data: demo
output: ../out/demo

studies:
  - genre: Musical
  - genre: Drama

scans:
  - by: genre

recommender:
  recommend:
    - user: age=50, gender=F
      top: 5
