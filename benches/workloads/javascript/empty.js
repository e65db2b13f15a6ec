// Does nothing, so that a run is start-up and finish alone.
