id: cover-floor
goal: Test floor from the research repository.
write: {research: [verify/floor.sh]}
depends_on: [add-floor]
criteria:
  - {id: floor, text: The new test passes., run: sh verify/floor.sh}
