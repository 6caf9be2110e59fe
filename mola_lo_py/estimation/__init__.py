"""The parts of the odometry: the filter, its motion models, the sweep, the local map and the tracker."""
