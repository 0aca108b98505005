"""Other projects' formats: track tables, CommonRoad and SUMO."""
