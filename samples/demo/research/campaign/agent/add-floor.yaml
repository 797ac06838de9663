id: add-floor
goal: Add floor, which drops the tenths.
write: {engine: [src/floor.sh]}
criteria:
  - {id: floor, text: 2.7 gives 2., run: '. src/floor.sh; test "$(floor 27)" = 2'}
